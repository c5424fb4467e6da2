# A standard tool, named on the command line, works through a file of numbers.
# Valgrind finds 24 B definitely lost in GNU sort.
# needs: awk sed grep
# run awk => passes clear entries=5
# run sort => passes entries=5
# run sed => passes clear entries=5
# run grep => passes clear entries=5
set -e
seq 200000 | awk '{ print $1 * 7919 % 100003, $1 % 100 }' > numbers
case $1 in
awk) set -- awk '{ sum[$2] += $1 } END { for (key in sum) print key, sum[key] }' numbers ;;
sort) set -- sort -n numbers ;;
sed) set -- sed -E 's/^([0-9]+) 7$/seven \1/' numbers ;;
grep) set -- grep -E '^(12|34)+ [0-9]$' numbers ;;
esac
exec "$CULEAK" -o capture.db --error-exitcode=99 "$@" > result
