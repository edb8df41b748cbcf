# builtin:coding-agent, as nearly as AppArmor can say it. It cannot judge arguments or addresses.
profile agbpf-bench flags=(attach_disconnected) {
  capability,
  network,
  signal,
  unix,

  /{usr,opt,etc,proc,sys}/{,**} rmix,
  /dev/{null,zero,full,random,urandom,ptmx,tty} rw,
  /{tmp,var/tmp,dev/shm,run/agbpf-bench/project}/{,**} rwlkmix,
  /run/agbpf-bench/home/.{gitconfig,gitignore,gitattributes,inputrc,bashrc,profile} r,

  deny /etc/{shadow*,gshadow*,sudoers*,ssh/ssh_host_*_key,ssl/private/**} rw,
  deny /**/.env{,.*} rw,
  deny /run/agbpf-bench/home/.{ssh,gnupg,aws,azure,kube,docker}/{,**} rw,
  deny /run/agbpf-bench/project/.git/{hooks/**,config} w,
}
