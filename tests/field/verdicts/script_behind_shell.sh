# A start script runs the user's Perl script, which grows. That is no helper.
# needs: perl
# run => unclear 'not=helper processes \(dash and perl'
echo 'our %kept; for (1 .. 1000) { $kept{$_} = "x" x 200000; select undef, undef, undef, 0.003 }' >serve.pl
echo 'perl serve.pl; echo end' >start.sh
"$CULEAK" -o capture.db --error-exitcode=99 sh start.sh
