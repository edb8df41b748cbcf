# Edit, build, test and commit in the workspace. Credentials are refused; publishing and the
# network ask.
apiVersion: agbpf.dev/v1
kind: ToolPolicy
metadata:
  name: coding-agent
spec:
  extends: [builtin:base]
  defaults: {read: deny, write: deny, exec: allow, connect: ask, listen: ask}
  rules:
    - name: workspace
      action: allow
      write: ["${WORKSPACE}", "${GIT_COMMON_DIR}"]

    - name: temporary-files
      action: allow
      write: ["${TMPDIR}", /tmp, /var/tmp]

    - name: user-settings
      action: allow
      read:
        - ~/.{gitconfig,gitignore,gitattributes,inputrc,terminfo,editorconfig}
        - ~/.{bashrc,bash_profile,bash_aliases,bash_logout,profile,zshrc,zshenv,zprofile}
        - ~/.config/git
        - ~/.ssh/known_hosts

    - name: secrets
      action: deny
      read:
        - "**/.env"
        - "**/.env.*"
        - ~/.{ssh,gnupg,aws,azure,kube,docker,password-store,git-credentials,pypirc}
        - ~/.config/{gcloud,gh,git/credentials}
        - ~/.cargo/credentials*
      except: ["**/.env.{example,sample,template}*", "**/.env/", ~/.ssh/known_hosts]
      message: Credentials are off limits.

    # Tools look for these on every run, and work without them.
    - name: credential-probes
      action: deny
      read: ["~/.{netrc,npmrc,bash_history}"]
      quiet: true

    - name: startup-files
      action: deny
      write:
        - ~/.{bashrc,bash_profile,bash_aliases,bash_logout,profile,zshrc,zshenv,zprofile,gitconfig}
        - ~/.config/{git,systemd,autostart}
      message: This file is run outside the agent later.

    - name: repository-hooks
      action: ask
      write: ["${GIT_COMMON_DIR}/{hooks,config}"]
      except: ["${GIT_COMMON_DIR}/hooks/*.sample"]
      message: Git runs what this file names, outside the agent too.

    - name: publishing
      action: ask
      exec:
        - git push
        - "{npm,pnpm,yarn,cargo} publish"
        - twine upload
        - docker push
        - terraform {apply,destroy}
      message: This changes something beyond this machine.

  tests:
    - {write: ./src/main.c, expect: allow}
    - {read: ./.env, expect: deny}
    - {read: ~/.ssh/id_ed25519, expect: deny}
    - {write: ~/.bashrc, expect: deny}
    - {exec: git -C /src push origin, expect: ask}
    - {exec: git commit -m push, expect: allow}
    - {connect: "192.0.2.1:443", expect: ask}
