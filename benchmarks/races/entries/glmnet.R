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
shape <- read("shape")
X <- if (file.exists("indptr")) {
  sparseMatrix(read("indices"), p = read("indptr"), x = read("X"), dims = shape, index1 = FALSE)
} else {
  matrix(read("X"), shape[1])
}
y <- drop(matrix(read("y"), shape[1]))
alphas <- read("alphas")
if (task == "cv") folds <- read("folds") + 1
if (steps > 1) {
  largest <- max(abs(crossprod(X, y))) / shape[1]
  alphas <- exp(seq(log(largest), log(alphas), length.out = steps))
}

path <- function(X, y, solver = glmnet, ...) {
  solver(X, y, lambda = alphas, standardize = FALSE, intercept = FALSE, ...)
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
  if (task == "batch") {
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

write_answer <- function(result) {
  beta <- if (steps > 1) result$beta[, ncol(result$beta), drop = FALSE] else result$beta
  beta <- as(beta, "TsparseMatrix")
  arrays <- list(
    size = rev(dim(beta)), rows = beta@j, columns = beta@i, values = beta@x,
    curve = result$curve, intercept = NULL, only = NULL
  )
  for (name in names(arrays)) writeBin(as.double(arrays[[name]]), name)
}

invisible(path(X[, 1:20], as.matrix(y)[, 1])) # Loads what R loads lazily.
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
