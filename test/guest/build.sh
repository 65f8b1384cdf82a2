#!/usr/bin/env bash
# Builds the guest's kernel, initrd and disk from Debian's packages, and prints their directory. It needs root on Debian.
# The image is built again only when this file changes.
set -euo pipefail
image=${XDG_CACHE_HOME:-$HOME/.cache}/devicehealth-guest/$(cksum <"$0" | cut -d' ' -f1)
echo "$image"
exec >&2

guest_packages=systemd,systemd-sysv,udev,dbus,kmod,iproute2,rdma-core,rdmacm-utils,procps,busybox-static,curl,python3-minimal,rpm
# For a kubelet.
guest_packages+=,containerd,runc,containernetworking-plugins,iptables,ca-certificates

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
need qemu-system-x86_64 qemu-system-x86
need debootstrap debootstrap
need mke2fs e2fsprogs
need cpio cpio
[[ -d $image && ${#missing[@]} == 0 ]] && exit
((EUID == 0)) || { echo "Building the guest needs root: run make test-system as root."; exit 1; }
# This also updates the list of packages, in which the kernel is looked up.
"$(dirname "$0")/../../scripts/install-packages.sh" "${missing[@]}"
[[ -d $image ]] && exit

echo "Building the guest in $image. The first time takes a few minutes."
mkdir -p "$(dirname "$image")"
work=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"
mkdir -p image initrd/{modules,dev,root}

# The guest has the host's release, so that it can run what the host builds. debootstrap's mounts end with the namespace.
unshare --mount debootstrap --variant=minbase --include=$guest_packages "$(. /etc/os-release && echo "$VERSION_CODENAME")" root >log ||
  { tail log; exit 1; }

kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2; exit }')
version=${kernel#linux-image-}
apt-get download -qq -o APT::Sandbox::User=root "$kernel"
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --keep-directory-symlink -C root
mv "root/boot/vmlinuz-$version" image/kernel
chroot root depmod "$version"

cp root/bin/busybox initrd/
modules=$(chroot root modprobe -S "$version" -a --show-depends virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
for module in $modules; do cp "root$module" initrd/modules/; done
cat >initrd/init <<END
#!/busybox sh
/busybox mount -t devtmpfs none /dev
for module in $(basename -a $modules | xargs); do /busybox insmod /modules/\$module; done
until /busybox mount -t ext4 /dev/vda /root; do /busybox sleep 1; done
/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=524288 share /root/share
exec /busybox switch_root /root /sbin/init
END
chmod +x initrd/init
(cd initrd && find . | cpio --quiet -o -H newc) >image/initrd

# A shell on the second serial port runs the tests' commands.
mkdir root/share
echo guest >root/etc/hostname
cat >root/etc/systemd/system/commands.service <<'END'
[Service]
ExecStart=/bin/sh -c 'exec </dev/ttyS1 >/dev/ttyS1; stty raw -echo; echo ready; exec sh'
[Install]
WantedBy=multi-user.target
END
chroot root systemctl -q enable commands.service
# Every service slows an emulated boot. The tests that need containerd start it.
chroot root systemctl -q disable containerd.service
chroot root systemctl -q mask getty.target timers.target e2scrub_reap.service
rm root/var/cache/apt/archives/*.deb
mke2fs -q -t ext4 -d root image/disk 8G
mv -T image "$image"
