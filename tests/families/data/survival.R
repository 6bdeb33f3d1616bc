# Writes survival.json: coxph, survfit, concordance and glmnet 5 on simulated rows.
library(survival)
library(glmnet)

set.seed(1)
n <- 90
X <- matrix(round(rnorm(3 * n), 2), n)
start <- sample(0:6, n, TRUE)
stop <- start + ceiling(6 * rexp(n, exp(X %*% c(0.8, -0.5, 0))))
rows <- data.frame(
  X, start, stop, event = rbinom(n, 1, 0.75), g = sample(c("a", "b", "c"), n, TRUE),
  w = sample(c(0.5, 1, 2.5), n, TRUE), o = round(rnorm(n, sd = 0.3), 2)
)
times <- c(0.5, 3, 7.5, 12, 1000)
alphas <- c(0.2, 0.05, 0.01)

cases <- list()
for (ties in c("efron", "breslow")) for (intervals in 0:1) for (stratified in 0:1) {
  y <- with(rows, if (intervals) Surv(start, stop, event) else Surv(stop, event))
  model <- y ~ X1 + X2 + X3 + offset(o)
  if (stratified) model <- update(model, ~ . + strata(g))
  fit <- coxph(model, rows, weights = w, ties = ties, eps = 1e-11, robust = FALSE)
  curves <- t(sapply(1:4, function(i) {
    summary(survfit(fit, rows[i, ], se.fit = FALSE), times, extend = TRUE)$surv
  }))
  path <- glmnet(
    X, if (stratified) stratifySurv(y, rows$g) else y, "cox", rows$w, rows$o,
    lambda = alphas, standardize = FALSE, cox.ties = ties, control = list(thresh = 1e-16)
  )
  cases[[length(cases) + 1]] <- list(
    ties = ties, intervals = intervals, stratified = stratified, coef = unname(coef(fit)),
    curves = curves, concordance = concordance(fit)$concordance,
    path = unname(t(as.matrix(path$beta)))
  )
}
jsonlite::write_json(
  list(rows = as.list(rows), times = times, alphas = alphas, cases = cases),
  "survival.json", digits = 12, auto_unbox = TRUE
)
