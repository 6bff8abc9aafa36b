#!/bin/bash
# Build an emulated arm64 test board (OUT/Image, OUT/initrd.cpio) from Debian packages.
# usage: build-board.sh OUT [extra arm64 packages, e.g. linux-perf papi-tools]
# needs: apt, dpkg, cpio, openssl. Runs no arm64 code and leaves the host's dpkg state alone.
# Test accounts: root and pi, both with the password "board".
set -euo pipefail
mkdir -p "${1:?usage: build-board.sh OUT [package...]}"
out=$(realpath "$1"); shift
work=$(mktemp -d "$out/work.XXXXXX"); trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$work"/{lists,archives}/partial "$root"; touch "$work/status"

# The machine's own apt sources, with a private and empty arm64 package state.
apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$work"
     -o Dir::State::status="$work/status" -o Dir::Cache="$work"
     -o Dir::Cache::archives="$work/archives" -o APT::Sandbox::User="$(id -un)")
apt-get "${apt[@]}" update
apt-get "${apt[@]}" install -y --download-only --no-install-recommends \
    busybox dropbear-bin openssh-sftp-server python3 python3-cffi "$@"
for deb in "$work"/archives/*.deb; do dpkg-deb -x "$deb" "$root"; done
rm -rf "$root"/usr/share/{doc,man,info,locale,lintian}

kernel=$(apt-cache "${apt[@]}" depends "${KERNEL:-linux-image-cloud-arm64}" |
         awk '/Depends: linux-image/ {print $2}')
(cd "$work" && apt-get "${apt[@]}" download "$kernel" && dpkg-deb -x "$kernel"_*.deb kernel)
cp "$work"/kernel/boot/vmlinuz-* "$out/Image"

cd "$root"
modules=lib/modules/${kernel#linux-image-}
mkdir -p bin sbin dev proc sys tmp run root home/pi var/log etc/dropbear "$modules"
for m in virtio virtio_ring virtio_mmio virtio_net failover net_failover; do
    find "$work/kernel" -name "$m.ko*" -exec cp {} "$modules" \;
done
hash=$(openssl passwd -1 board)  # a cheap hash: logins are slow under emulation
printf '%s\n' root:x:0:0::/root:/bin/sh pi:x:1000:1000::/home/pi:/bin/sh > etc/passwd
printf '%s\n' root:x:0: tty:x:5: pi:x:1000: > etc/group
printf '%s:%s:19000::::::\n' root "$hash" pi "$hash" > etc/shadow; chmod 600 etc/shadow
echo '::respawn:/sbin/getty -L 115200 ttyAMA0 vt100' > etc/inittab
cat > init <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mkdir /dev/pts; mount -t devpts devpts /dev/pts; mount -t cgroup2 none /sys/fs/cgroup
chmod 755 /; chmod 1777 /tmp; chown pi:pi /home/pi; hostname board
depmod; modprobe virtio_mmio; modprobe virtio_net
ip link set lo up; ip link set eth0 up
ip addr add 10.0.2.15/24 dev eth0  # QEMU's built-in user-mode network
dropbearkey -t ed25519 -f /etc/dropbear/dropbear_ed25519_host_key > /dev/null 2>&1
dropbear
exec /bin/busybox init
INIT
chmod +x init
# No maintainer script ran, so there is no bytecode. Make it if the host has the same Python.
py=$(readlink usr/bin/python3)
"$py" -m compileall -q -j0 --invalidation-mode unchecked-hash -s "$root" -p / \
    "$root/usr/lib/$py" "$root/usr/lib/python3" || echo "no $py here: guest imports will be slow" >&2
find . | cpio --quiet -o -H newc -R 0:0 > "$work/initrd.cpio"
mv "$work/initrd.cpio" "$out"  # last, so that its presence means a whole board
du -h "$out/Image" "$out/initrd.cpio"
