# shellcheck shell=bash disable=SC2034
# bin/{initdb,postgres,psql}, unpacked from Debian's packages, since installing them would start a service.
packages=(libicu72 libldap-2.5-0 liblz4-1 libpam0g libpq5 libreadline8 libsystemd0 libxml2 libzstd1 openssl tzdata)

provide() {
  unpack_debian "$(dpkg --print-architecture)" "$1/root" postgresql-15 postgresql-client-15
  # The programs find their other files relative to themselves.
  ln -s root/usr/lib/postgresql/15/bin "$1/bin"
}
