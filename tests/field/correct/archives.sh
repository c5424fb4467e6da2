# An archiver or a compressor, named on the command line.
# needs: tar gzip xz
# run tar => passes clear entries=5
# run gzip => passes clear entries=5
# run xz => passes clear entries=5
set -e
mkdir data
seq 300000 > numbers
split -l 3000 numbers data/part
case $1 in
tar) set -- tar -czf data.tar.gz data ;;
gzip) set -- gzip -9 numbers ;;
xz) set -- xz -3 -T2 --block-size=512KiB numbers ;;
esac
exec "$CULEAK" -o capture.db --error-exitcode=99 "$@"
