# What no agent should have, whatever else it may do: the user's credentials, and files that
# something outside the agent will run later. It allows nothing and sets no defaults.
apiVersion: agbpf.dev/v1
kind: ToolPolicy
metadata:
  name: safeguards
spec:
  environment: {withhold: [secrets], pass: ["${MODEL_KEYS}"]}
  rules:
    # Tools look for these on every run, and work without them. This comes before `secrets`,
    # because of two rules that deny, the first is the one that is recorded.
    - name: credential-probes
      action: deny
      read:
        - ~/.{netrc,npmrc,yarnrc,yarnrc.yml,env,bash_history,zsh_history,python_history,node_repl_history}
        - ~/.{codex,gemini}/.env
        - ~/.config/pip
      quiet: true
      secret: true
      message: It may hold a token. Most tools work without it.

    # ssh tries each key file, and then asks ssh-agent.
    - name: secrets.probes
      action: deny
      read: [~/.ssh/id_*]
      except: [~/.ssh/*.pub]
      when: {program: "/**/bin/{ssh,ssh-keygen}"}
      quiet: true
      secret: true
      message: Add the key to ssh-agent, outside the agent.

    - name: secrets
      action: deny
      read:
        - "**/.env"
        - "**/.env.*"
        - &in-home
          - ~/.{ssh,gnupg,password-store,git-credentials,pgpass,my.cnf,vault-token}
          - ~/.{aws,azure,kube,oci,terraform.d/credentials*,terraformrc,pulumi/credentials*}
          - ~/.config/{gcloud,gh,glab-cli,doctl,rclone,op,sops,helm/registry,git/credentials}
          - ~/.{docker,config/containers/auth.json,pypirc,cargo/credentials*,gem/credentials}
          - ~/.{m2/settings*.xml,gradle/gradle.properties,nuget/NuGet/NuGet.Config,cache/huggingface/token}
          - ~/.{mozilla,thunderbird,pki,local/share/keyrings,local/share/kwalletd}
          - ~/.config/{google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera,mozilla}
          - ~/snap/{firefox,chromium}
          - ~/.var/app
      except:
        - "**/.env.{example,sample,template}*"
        - "**/.env/"
        - ~/.ssh/{known_hosts*,*.pub,allowed_signers}
      unless: {file: own}
      secret: true
      message: >-
        Credentials are off limits. To let the agent use one, keep it in ssh-agent, have the
        gateway add it under "credentials", or pass a narrow token with "environment: {pass: [NAME]}".
        If "git add" stops at a .env file, list that file in .gitignore.

    # The only such file that an agent may make is a .env.
    - name: secrets.new
      action: deny
      write: *in-home
      except: [~/.ssh/known_hosts]
      secret: true
      message: Credentials are off limits.

    - name: settings-with-secrets
      action: deny
      read:
        - ~/.{bashrc,bash_profile,bash_login,bash_aliases,bash_logout,profile,zshrc,zshenv,zprofile,zlogin}
        - ~/.{gitconfig,config/git/config,cargo/config.toml,pip/pip.conf}
        - ~/.config/{go/env,mise/config.toml,uv/uv.toml}
      when: {file: has-secrets}
      secret: true
      message: This file sets a secret. Move that elsewhere, or use "agbpf run", which shows a copy without it.

    - name: startup-files
      action: deny
      write:
        - ~/.{bashrc,bash_profile,bash_login,bash_aliases,bash_logout,bashrc.d,profile,pam_environment}
        - ~/.{zshrc,zshenv,zprofile,zlogin,zlogout,xinitrc,xprofile,xsession,gitconfig}
        - ~/.config/{git,fish,systemd,autostart,environment.d}
      message: This file is run outside the agent later.

    - name: agbpf-files
      action: deny
      write: ["${PROJECTS}/**/agbpf{,.*,-*}.{yaml,yml,json}", ~/.local/state/agbpf]
      except: ["**/agbpf.yaml"]
      message: A later run may obey this file.

    - name: agbpf-files.own
      action: deny
      write: [./agbpf.yaml]
      message: A later run may obey this file.

    - name: history
      action: ask
      write: ["${STARTING_REPOSITORIES}/{objects,refs,packed-refs,reftable,logs}"]
      delete:
        - "${STARTING_REPOSITORIES}/{HEAD,ORIG_HEAD,FETCH_HEAD,index,config,description,shallow}"
        - "${STARTING_REPOSITORIES}/{branches,hooks,info,modules,worktrees,lfs/objects}"
      except: ["**/*.lock"]
      unless: &git
        program:
          - /{usr,opt,snap,nix/store,home/linuxbrew}/**/{git,git-*}
          - ~/{miniconda3,miniforge3}/**/{git,git-*}
      together: true
      message: This can destroy the repository's history.

    - name: history-commands
      action: ask
      exec:
        - git reflog {expire,drop}
        - git stash clear
        - git prune
        - git gc --prune={now,all}
        - git update-ref -d
        - git filter-repo
      unless: *git
      message: This discards commits for good.

    - name: repository-hooks
      action: ask
      write:
        - "${PROJECTS}/**/*.git/{,modules/**/*/,worktrees/*/}{config,config.worktree,commondir,hooks/*}"
        - "${STARTING_REPOSITORIES}/{,worktrees/*/}{config,config.worktree,commondir,hooks/*}"
        - "${PROJECTS}/**/.husky"
        - "${GIT_OBEYS}"
      except: ["**/hooks/*.sample"]
      review: true
      together: true
      message: Git runs what this file names, outside the agent too.

    # Any folder with a HEAD can be a repository, with a config of its own.
    - name: repository-links
      action: ask
      write: ["${PROJECTS}/**/{.git,HEAD}"]
      except:
        - ./.git/
        - "${PROJECTS}/**/.git/"
        - "${PROJECTS}/**/*.git/{,logs/,refs/remotes/*/,worktrees/*/{,logs/}}HEAD"
        - "${STARTING_REPOSITORIES}/{,logs/,refs/remotes/*/,worktrees/*/{,logs/}}HEAD"
      review: true
      together: true
      message: This file tells Git where to find the hooks that it runs.

    - name: agent-settings
      action: ask
      write: &agent-settings
        - ~/.claude/{settings*.json,hooks,skills,agents,commands,workflows,rules,local,statusline*,CLAUDE.md}
        - ~/.codex/{*config.toml,hooks.json,hooks,rules,prompts,AGENTS*.md}
        - ~/.gemini/{settings.json,trusted*.json,policies,extensions,agents,commands,hooks,skills,GEMINI.md}
        - "${PROJECTS}/**/.claude/{settings*.json,hooks,skills,agents,commands,workflows}"
        - "${PROJECTS}/**/.codex/{config.toml,hooks.json,hooks,rules}"
        - "${PROJECTS}/**/.gemini/{settings.json,policies,extensions,agents,commands,hooks,skills}"
        - "${PROJECTS}/**/.mcp.json"
      except: &dependencies ["${PROJECTS}/**/{node_modules,site-packages,vendor,_deps,.terraform}"]
      review: true
      together: true
      message: This file says what an agent may do, and names commands that it runs.

    - name: agent-settings.removal
      action: ask
      delete: *agent-settings
      except: *dependencies
      together: true
      message: This file says what an agent may do.

    - name: claude-config
      action: ask
      write: [~/.claude.json]
      review: true
      message: This change to Claude Code's own file may name a command or a server that it starts.

    - name: project-settings
      action: ask
      write:
        - "${PROJECTS}/**/.{envrc,idea,devcontainer,devcontainer.json,npmrc,yarnrc,yarnrc.yml,gitmodules}"
        - "${PROJECTS}/**/.{pre-commit-config.yaml,exrc,nvim.lua,dir-locals.el,mise.toml,zed/*.json}"
        - "${PROJECTS}/**/.vscode/{tasks,settings,launch,mcp}.json"
        - "${PROJECTS}/**/.{cargo/config,cargo/config.toml,cursor/mcp.json,cursor/hooks.json}"
        - "${PROJECTS}/**/{,.}lefthook{,-local}.yml"
        - "${PROJECTS}/**/agbpf.yaml"
      except: *dependencies
      review: true
      together: true
      message: An editor, a shell or a tool obeys this file unasked, outside the agent too.

  tests:
    - {read: ~/.netrc, expect: deny, rule: credential-probes}
    - {read: ~/.aws/credentials, expect: deny, rule: secrets}
    - {read: ~/.config/google-chrome/Default/Cookies, expect: deny, rule: secrets}
    - {write: ~/.bashrc, expect: deny, rule: startup-files}
    - {write: ./.git/hooks/pre-commit, expect: ask}
    - {write: ./any/.vscode/tasks.json, expect: ask}
    - {write: ~/.codex/config.toml, expect: ask}
