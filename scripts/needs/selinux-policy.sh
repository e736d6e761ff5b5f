# shellcheck shell=bash disable=SC2034
# `policy`: the core and the container modules of Debian 13's SELinux policy, with tests/e2e/vm/selinux/runtime.cil.
# `lxc_contexts`: the labels that containerd gives out under it.
packages=(bzip2)
additions=$WHERRY_ROOT/tests/e2e/vm/selinux/runtime.cil
version=$(cksum <"$additions" | cut -d ' ' -f 1)

provide() {
  cd "$1" || return
  # The modules are in a format that only Debian 13's own tools read.
  "$WHERRY_ROOT/scripts/trixie-apt" download selinux-policy-default policycoreutils secilc libsepol2 libc6
  local deb module shipped=root/usr/share/selinux/default libraries loader
  for deb in *.deb; do dpkg-deb -x "$deb" root; done
  libraries=$(echo root/usr/lib/*-linux-gnu)
  loader=$(echo "$libraries"/ld-linux-*.so.*)
  run() { "$loader" --library-path "$libraries" "$@"; }

  mkdir modules
  for module in $(<$shipped/.basemodules) base clock container docker iptables lvm unconfined unprivuser xdg; do
    [ ! -e "$shipped/$module.pp.bz2" ] ||
      bunzip2 <"$shipped/$module.pp.bz2" | run root/usr/libexec/selinux/hll/pp >"modules/$module.cil"
  done
  # It maps a login to a user of a module that is left out.
  sed -i '/^(selinuxuser sddm /d' modules/base.cil
  run root/usr/bin/secilc --multiple-decls --disable-neverallow --policyvers=33 --output=policy \
    --filecontext=/dev/null modules/*.cil "$additions"
  cp root/etc/selinux/default/contexts/lxc_contexts .
  rm -r root modules ./*.deb
}
