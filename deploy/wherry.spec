# Wraps the files that scripts/package has gathered. It builds nothing.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
%global _rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm

Name: wherry
Version: %{wherry_version}
Release: 1
Summary: containerd shims that run WebAssembly
License: Apache-2.0
# Only the WasmEdge shim loads the node's libraries, and it interprets where its compiler's are missing.
AutoReqProv: no
%if %{has_wasmedge}
Requires: glibc >= 2.34, libgcc
%endif

%description
Runs WebAssembly modules and components as containers under containerd and
Kubernetes. After installing, run "wherry install" and restart containerd.

%files
%defattr(-, root, root, -)
/usr/bin/*
%if %{has_wasmedge}
/usr/libexec/wherry
%endif
/usr/share/bash-completion/completions/wherry
/usr/share/fish/vendor_completions.d/wherry.fish
/usr/share/zsh/site-functions/_wherry
# Not as documentation, which minimal systems leave out: the licences are here.
%license /usr/share/doc/wherry
