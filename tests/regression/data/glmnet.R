# Writes problem.csv and glmnet.json. Run `Rscript glmnet.R` in this folder.
# The family object gaussian(), unlike "gaussian", leaves the ridge term unscaled.
library(glmnet)
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 1000, thresh = 1e-24, maxit = 1e7)
set.seed(1)
n <- 60
X <- round(sweep(matrix(rnorm(n * 8), n) + 0.5 * rnorm(n) + 0.5, 2, 1:8 / 3, "*"), 2)
y <- round(drop(X[, 1:4] %*% c(3, -2, 1.5, 1)) + 2 + 1.5 * rnorm(n), 2)
w <- sample(1:4, n, TRUE)
offset <- round(rnorm(n), 2)
fold <- sample(rep(1:5, c(8, 10, 12, 14, 16)))
write.csv(data.frame(y, w, offset, fold, X), "problem.csv", row.names = FALSE)
lambda <- 2^(1:-8)
factors <- c(0, 2, 0.5, 1.5, 1, 1, 1, 1) # glmnet rescales these to sum to p

path <- function(standardize = FALSE, ...) {
  as.matrix(coef(glmnet(X, y, lambda = lambda, standardize = standardize, ...)))
}
cv <- function(...) cv.glmnet(X, y, lambda = lambda, foldid = fold, ...)
curve <- function(fit) c(fit$cvm, fit$cvsd, fit$lambda.min, fit$lambda.1se)
relaxed <- cv(relax = TRUE)$relaxed
values <- list(
  lasso = path(),
  weights = path(weights = w),
  offset = path(offset = offset),
  standardize = path(TRUE, weights = w),
  factors = path(penalty.factor = factors),
  bounds = path(lower.limits = -1, upper.limits = 2),
  elastic_net = path(TRUE, alpha = 0.4, family = gaussian()),
  no_intercept = path(TRUE, intercept = FALSE),
  grid = glmnet(X, y, weights = w, penalty.factor = factors, nlambda = 10)$lambda,
  cv = curve(cv()),
  cv_weights = curve(cv(weights = w)),
  cv_mae = curve(cv(type.measure = "mae")),
  relaxed_mean = sapply(relaxed$statlist, function(s) s$cvm),
  relaxed_se = sapply(relaxed$statlist, function(s) s$cvsd),
  relaxed_choice = with(relaxed, c(lambda.min, gamma.min, lambda.1se, gamma.1se))
)
lines <- sapply(values, function(v) paste(sprintf("%.12g", v), collapse = ", "))
cat("{\n", paste0('"', names(values), '": [', lines, "]", collapse = ",\n"), "\n}\n",
  sep = "", file = "glmnet.json")
