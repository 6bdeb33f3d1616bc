# glmnet, timed inside R. This follows worker.py, and times as clock.py does.

say <- function(...) {
  cat(..., "\n")
  flush(stdout())
}
if (!suppressMessages(require(glmnet, quietly = TRUE))) {
  say("missing", "R has no glmnet")
  quit()
}
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
steps <- as.integer(arguments[3])
read <- function(name) readBin(name, "double", file.size(name) / 8)

task <- readLines("task")
model <- readLines("model") # Its kind, and Cox's rule for ties.
kind <- model[1]
shape <- read("shape")
X <- if (file.exists("indptr")) {
  sparseMatrix(read("indices"), p = read("indptr"), x = read("X"), dims = shape, index1 = FALSE)
} else {
  matrix(read("X"), shape[1])
}
y <- drop(matrix(read("y"), shape[1]))
if (kind == "cox") y <- survival::Surv(y[, 1], y[, 2])
alphas <- read("alphas")
if (task == "cv") folds <- read("folds") + 1
if (steps > 1) {
  largest <- max(abs(crossprod(X, y))) / shape[1]
  alphas <- exp(seq(log(largest), log(alphas), length.out = steps))
}

path <- function(X, y, solver = glmnet, ...) {
  solver(X, y, lambda = alphas, standardize = FALSE, intercept = FALSE, ...)
}

model_path <- function(X) {
  fit <- function(...) glmnet(X, y, lambda = alphas, standardize = FALSE, ...)
  switch(kind,
    logistic = fit(family = "binomial"),
    cox = fit(family = "cox", cox.ties = model[2]),
    multitask = fit(family = "mgaussian", intercept = FALSE),
    fit(family = kind)
  )
}

# The forks that cv.glmnet would make if doMC were installed.
forked_cv <- function(threads) {
  parts <- parallel::mclapply(0:max(folds), mc.cores = threads, function(label) {
    if (label == 0) return(path(X, y)$beta)
    test <- folds == label
    colSums((predict(path(X[!test, ], y[!test]), X[test, ]) - y[test])^2)
  })
  list(beta = parts[[1]], curve = Reduce(`+`, parts[-1]) / length(y))
}

run <- function(threads) {
  if (kind != "lasso") {
    model_path(X)
  } else if (task == "batch") {
    one <- function(j) path(X, y[, j])$beta[, 1]
    list(beta = simplify2array(parallel::mclapply(seq_len(ncol(y)), one, mc.cores = threads)))
  } else if (task != "cv") {
    path(X, y)
  } else if (threads > 1) {
    forked_cv(threads)
  } else {
    cv <- path(X, y, cv.glmnet, foldid = folds)
    list(beta = cv$glmnet.fit$beta, curve = cv$cvm)
  }
}

timed <- function(threads) {
  start <- Sys.time()
  result <- run(threads)
  list(seconds = as.double(Sys.time() - start, units = "secs"), result = result)
}

best_time <- function(threads, budget = 1.5) {
  Sys.sleep(0.25)
  times <- c()
  while (sum(times) < budget || (length(times) < 3 && sum(times) < 4 * budget)) {
    times <- c(times, timed(threads)$seconds)
  }
  min(times)
}

# From a matrix for each class or task to one, in which a feature's rows are neighbours.
interleave <- function(parts) {
  do.call(rbind, parts)[order(rep(seq_len(shape[2]), length(parts))), ]
}

write_answer <- function(result) {
  beta <- if (is.list(result$beta)) interleave(result$beta) else result$beta
  if (steps > 1) beta <- beta[, ncol(beta), drop = FALSE]
  intercept <- if (!kind %in% c("lasso", "cox")) t(result$a0)
  beta <- as(beta, "TsparseMatrix")
  arrays <- list(
    size = rev(dim(beta)), rows = beta@j, columns = beta@i, values = beta@x,
    curve = result$curve, intercept = intercept, only = NULL
  )
  for (name in names(arrays)) writeBin(as.double(arrays[[name]]), name)
}

# Loads what R loads lazily.
invisible(if (kind == "lasso") path(X[, 1:20], as.matrix(y)[, 1]) else model_path(X[, 1:20]))
say("ready")
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  words <- strsplit(line, " ")[[1]]
  glmnet.control(factory = TRUE)
  glmnet.control(fdev = 0, devmax = 1)
  if (words[1] != "None") glmnet.control(thresh = as.double(words[1]), maxit = 1e8)
  threads <- as.integer(words[2])
  first <- timed(threads)
  say(first$seconds)
  write_answer(first$result)
  say(if (words[3] == "True") best_time(threads) else first$seconds)
}
