# R fits a linear model to many resamples, and keeps one number from each.
# needs: Rscript
# run => passes clear entries=5
cat > bootstrap.R <<'R'
set.seed(1)
slopes <- numeric(400)
for (i in seq_along(slopes)) {
  rows <- sample(nrow(mtcars), replace = TRUE)
  slopes[i] <- coef(lm(mpg ~ wt + hp, data = mtcars[rows, ]))[["wt"]]
}
print(quantile(slopes, c(0.025, 0.975)))
R
exec "$CULEAK" -o capture.db --error-exitcode=99 Rscript --vanilla bootstrap.R
