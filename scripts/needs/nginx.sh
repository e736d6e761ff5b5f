# shellcheck shell=bash disable=SC2034
# bin/nginx, unpacked from Debian's package, since installing it would start a service.
packages=(libpcre2-8-0 openssl zlib1g)

provide() {
  cd "$1" || return
  apt-get download -q -o APT::Sandbox::User=root nginx
  dpkg-deb --extract nginx_*.deb unpacked
  mv unpacked/usr/sbin bin
  rm -r unpacked ./*.deb
}
