# R writes a table, reads it back, and sums it by group.
# needs: Rscript
# run => passes entries=5
cat > tables.R <<'R'
set.seed(1)
n <- 30000
write.csv(data.frame(shop = sample(letters, n, TRUE), day = sample(30, n, TRUE), sold = rpois(n, 9)), "sales.csv")
sales <- read.csv("sales.csv")
totals <- aggregate(sold ~ shop + day, sales, sum)
saveRDS(merge(totals, data.frame(shop = letters, code = toupper(letters))), "totals.rds")
print(summary(totals$sold))
R
exec "$CULEAK" -o capture.db --error-exitcode=99 Rscript --vanilla tables.R
