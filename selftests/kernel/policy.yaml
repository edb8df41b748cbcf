# The policy under which each kernel test starts. fixture.h has the files; the addresses are on the
# loopback device of the tests' own network namespace.
apiVersion: agbpf.dev/v1
kind: ToolPolicy
metadata:
  name: kernel-tests
spec:
  extends: [builtin:base]
  defaults: {exec: allow}
  approval: {timeout: 10m}
  rules:
    - {name: open, action: allow, write: ./open}
    - {name: readable, action: allow, read: [./readonly, /run/selftests, /mnt/io/readonly]}
    - {name: secrets, action: deny, read: [./secret, ./open/conf/secret, "**/.env"]}
    - {name: hooks, action: deny, write: ./open/.git/hooks}
    - {name: asked, action: ask, read: ./asked}

    - {name: banned, action: deny, exec: [/run/selftests/bin/banned, "tool forbidden", "tool wipe -rf"]}
    - {name: publishing, action: ask, exec: "tool push"}

    - name: services
      action: allow
      connect:
        - localhost:7001
        - 192.0.2.0/24:7001
        - "[2001:db8::1]:7001"
        - udp://localhost:7001
        - udp://192.0.2.1:7001
        - udp://[2001:db8::1]:7001
        - unix:./open/allowed.sock
        - unix:@allowed
      listen: ["*:7011", "udp://*:7011"]
    - {name: bad-host, action: deny, connect: 192.0.2.2}
    - {name: asked-ports, action: ask, connect: ["*:7003", "unix:./open/asked.sock"], listen: "*:7013"}
