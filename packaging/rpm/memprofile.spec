# What is in the private folder is loaded by path, and is no library for others.
%global __provides_exclude_from ^%{_libdir}/memprofile/

Name:           memprofile
Version:        0.3.0
Release:        1%{?dist}
Summary:        Memory profiler for MPI jobs
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make pkgconf-pkg-config
BuildRequires:  libevent-devel openssl-devel hwloc-devel yajl-devel zlib-devel
BuildRequires:  libsmartcols-devel ncurses-devel elfutils-devel binutils-devel
# Only PMIx's headers are used. To take them from elsewhere: --define 'pmix_prefix /opt/pmix'
%if %{undefined pmix_prefix}
BuildRequires:  pmix-devel >= 4.2
%endif

%description
It works with the stock mpirun, srun or mpiexec, needs no recompiling, and
reports PSS, so memory that ranks share counts once.

Installing it changes no job until "memprofile enable" is run.

%prep
%setup -q

%build
%configure %{?pmix_prefix:PMIX_CFLAGS=-I%{pmix_prefix}/include PMIX_LIBS=-lpmix}
%make_build

%install
%make_install

%files
%license LICENSE
%doc README.md docs
%{_bindir}/*
%{_includedir}/*
%{_libdir}/libmemprofile.so*
%{_libdir}/memprofile/
%{_libdir}/pkgconfig/*
%{_datadir}/bash-completion/
%{_datadir}/modulefiles/memprofile/
%{_mandir}/man*/*
