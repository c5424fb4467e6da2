# String, hash and array churn. Run: perl words.pl [rounds]
use strict;
use warnings;

my $total = 0;
for my $round (1 .. ($ARGV[0] // 10)) {
    my %lines_of;
    for my $number (1 .. 5000) {
        my $line = join ' ', map { 'w' . ($number * $_ + $round) % 3001 } 1 .. 8;
        push @{ $lines_of{$_} }, { number => $number, text => uc $line } for split / /, $line;
    }
    $total += @{ $lines_of{$_} } for sort keys %lines_of;
}
print "$total\n";
