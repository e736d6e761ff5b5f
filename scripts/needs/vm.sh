# shellcheck shell=bash disable=SC2034
# What the test VM adds to this machine's files: Debian's kernel as vmlinuz, and its modules, systemd and AppArmor in root/.
packages=(cpio e2fsprogs kmod qemu-system-x86)

provide() {
  cd "$1" || return
  mkdir -p debs/partial unpacked root/usr
  # Only what the machine lacks is fetched, since the VM lays root/ over the machine's own root.
  apt-get install -y -q --download-only --no-install-recommends -o Dir::Cache::archives="$1/debs" \
    -o APT::Sandbox::User=root -o Debug::NoLocking=true systemd dbus apparmor
  local image deb folder
  image=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
  (cd debs && apt-get download -q -o APT::Sandbox::User=root "$image")
  for deb in debs/*.deb; do dpkg-deb -x "$deb" unpacked; done

  mv unpacked/boot/vmlinuz-* vmlinuz
  rm -r unpacked/lib/modules/*/kernel/{sound,drivers/{gpu,media,net/{ethernet,wireless}}}
  depmod -b unpacked "${image#linux-image-}"
  # In an overlay, a real /lib would hide the machine's link to /usr/lib.
  for folder in unpacked/{bin,sbin,lib} unpacked/usr/*; do
    [ ! -d "$folder" ] || cp -al "$folder" root/usr/
  done
  [ ! -d unpacked/etc ] || mv unpacked/etc root/
  rm -r debs unpacked
}
