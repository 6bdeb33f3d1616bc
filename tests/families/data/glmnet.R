# Writes the CSV files and glmnet.json. Run `Rscript glmnet.R` in this folder.
# The data ship with R. The weights, offsets and folds are made up.
#   logistic:    datasets::infert (Trichopoulos et al., 1976)
#   poisson:     the first 150 rows of datasets::quakes (Harvard PRIM-H project)
#   multinomial: the same as logistic, with `induced` as the class
#   cox:         survival::veteran (Kalbfleisch and Prentice, 1980)
library(glmnet)
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 1000, mxit = 1e5, thresh = 1e-20, maxit = 1e6)
options(warn = 2) # glmnet only warns when it cuts a path short
set.seed(1)
columns <- function(formula, data) model.matrix(formula, data)[, -1]
veteran <- survival::veteran
sets <- list(
  logistic = list(columns(~ education + age + parity + induced + spontaneous, infert), infert$case),
  poisson = list(as.matrix(quakes[1:150, 1:4]), quakes$stations[1:150]),
  multinomial = list(columns(~ age + parity + case + spontaneous, infert), infert$induced),
  cox = list(columns(~ . - time - status, veteran), as.matrix(veteran[c("time", "status")]))
)
lambda <- 0.2 / 2^(0:5)

# cv.glmnet's held-out deviance is not Efron's, so here survival scores glmnet's fits.
efron_deviance <- function(y, eta, w) {
  surv <- survival::Surv(y[, 1], y[, 2])
  loglik <- survival::coxph(surv ~ offset(eta), weights = w, ties = "efron")$loglik
  events <- split(w[y[, 2] == 1], y[y[, 2] == 1, 1])
  saturated <- -sum(sapply(events, function(v) mean(v) * sum(log(mean(v) * seq_along(v)))))
  2 * (saturated - loglik)
}
efron_cv <- function(X, y, fold, weights = rep(1, nrow(X))) {
  shares <- tapply(weights, fold, sum)
  errors <- sapply(seq_along(shares), function(k) {
    kept <- fold != k
    fit <- glmnet(X[kept, ], y[kept, ], "cox", weights[kept], lambda = lambda, cox.ties = "efron")
    apply(predict(fit, X), 2, function(eta) {
      efron_deviance(y, eta, weights) - efron_deviance(y[kept, ], eta[kept], weights[kept])
    }) / shares[k]
  })
  average <- apply(errors, 1, weighted.mean, shares)
  c(average, sqrt(apply((errors - average)^2, 1, weighted.mean, shares) / (length(shares) - 1)))
}

values <- list()
for (name in names(sets)) {
  X <- sets[[name]][[1]]
  y <- sets[[name]][[2]]
  n <- nrow(X)
  w <- sample(1:4, n, TRUE)
  fold <- sample(rep_len(c(1:4, 4), n))
  offset <- drop(matrix(round(rnorm(n * if (name == "multinomial") 3 else 1) / 3, 2), n))
  write.csv(data.frame(w, fold, offset = offset, y = y, x = X), paste0(name, ".csv"), row.names = FALSE)
  for (variant in if (name == "cox") c("efron", "breslow") else name) {
    fixed <- list(X, y, family = sub("logistic", "binomial", name), lambda = lambda)
    if (name == "cox") fixed$cox.ties <- variant
    path <- function(...) {
      found <- coef(do.call(glmnet, c(fixed, list(...))))
      as.matrix(if (is.list(found)) do.call(rbind, found) else found)
    }
    cv <- function(...) with(do.call(cv.glmnet, c(fixed, list(foldid = fold, ...))), c(cvm, cvsd))
    if (variant == "efron") cv <- function(...) efron_cv(X, y, fold, ...)
    found <- list(
      lasso = path(standardize = FALSE),
      standardize = path(),
      weights = path(weights = w),
      offset = path(offset = offset),
      elastic_net = path(alpha = 0.4, weights = w, offset = offset),
      cv = cv(),
      cv_weights = cv(weights = w)
    )
    if (name == "multinomial") {
      found$multitask <- path(type.multinomial = "grouped")
    } else { # Bounds are stored for the families with one output.
      found$bounds <- path(lower.limits = -0.3, upper.limits = 0.5, alpha = 0.9)
    }
    values[paste(variant, names(found))] <- found
  }
}
lines <- sapply(values, function(v) paste(sprintf("%.12g", v), collapse = ", "))
cat("{\n", paste0('"', names(values), '": [', lines, "]", collapse = ",\n"), "\n}\n",
  sep = "", file = "glmnet.json")
