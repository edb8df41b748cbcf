# What nearly any program needs in order to start: the system's own files, read-only.
# It sets no defaults, so whatever extends it decides those.
apiVersion: agbpf.dev/v1
kind: ToolPolicy
metadata:
  name: base
spec:
  rules:
    - name: system-files
      action: allow
      read: [/usr, /bin, /sbin, /lib, /lib32, /lib64, /opt, /etc, /proc, /sys, /nix/store,
             /run/systemd/resolve, /run/agbpf-trust]

    - name: system-devices
      action: allow
      write: ["/dev/{null,zero,full,random,urandom,ptmx,pts/ptmx,shm}"]

    - name: system-secrets
      action: deny
      read:
        - /etc/{shadow,gshadow}*
        - /etc/sudoers*
        - /etc/ssh/ssh_host_*_key
        - /etc/ssl/private
        - /etc/security/opasswd
        - /etc/krb5.keytab
      secret: true
      message: The host's credentials are off limits.

    # Such as a cluster's admin.conf, or WireGuard's keys.
    - name: private-system-files
      action: deny
      read: [/etc, /usr/local/etc]
      when: {file: not-public}
      secret: true
      message: Its owner has closed this file to other users, so it may hold the host's credentials.

    # glibc tries these before it reads /etc/passwd and asks DNS itself. Each would look up any name
    # on the agent's behalf.
    - name: name-service-probes
      action: deny
      connect:
        - unix:/run/nscd/socket
        - unix:/run/systemd/userdb
        - unix:/run/systemd/resolve/io.systemd.Resolve
        - unix:/run/avahi-daemon/socket
      quiet: true

  tests:
    - {read: /usr/lib/os-release, expect: allow}
    - {read: /etc/shadow, expect: deny}
    - {write: /dev/null, expect: allow}
    - {write: /usr/bin/anything, expect: deny}
