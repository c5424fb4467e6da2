# Perl sums a log by page.
# Valgrind finds 18 KiB definitely lost in Perl itself.
# needs: perl awk
# run => passes entries=5
set -e
seq 200000 | awk '{ print "GET /page/" $1 % 500, 200, $1 % 9000 }' > access.log
cat > report.pl <<'PERL'
use strict;
use warnings;
my %bytes;
while (<>) { $bytes{$1} += $2 if m{^GET (\S+) \d+ (\d+)} }
print "$_ $bytes{$_}\n" for (sort { $bytes{$b} <=> $bytes{$a} } keys %bytes)[0 .. 2];
PERL
exec "$CULEAK" -o capture.db --error-exitcode=99 perl report.pl access.log
