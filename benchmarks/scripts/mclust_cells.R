# The log-likelihood of each sound fit in mclust's sweep. Not timed. Arguments: data, the largest k.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(mclust))

rows <- as.matrix(read.csv(arguments[1]))
d <- ncol(rows)
gaps <- apply(rows, 2, function(column) min(diff(sort(unique(column)))))

# emcli's rule: no component has too few rows, is both small and flat, or sits on tied values.
is_sound <- function(fit, structure) {
  weights <- fit$parameters$pro
  covariances <- asplit(fit$parameters$variance$sigma, 3)
  pooled <- Reduce(`+`, Map(`*`, weights, covariances))
  fewest <- if (endsWith(structure, "I")) 2 else d + 1
  flawed <- function(size, covariance) {
    flatness <- min(Re(eigen(solve(pooled, covariance))$values))
    on_ties <- fit$G > 1 && any(sqrt(diag(covariance)) < gaps / 2)
    size < fewest || (size < max(10, 2 * (d + 1)) && flatness < 0.02) || on_ties
  }
  !any(mapply(flawed, weights * nrow(rows), covariances))
}

sweep <- mclustBIC(rows, G = seq_len(as.integer(arguments[2])), verbose = FALSE)
cells <- character()
for (structure in colnames(sweep)) {
  for (k in which(!is.na(sweep[, structure]))) {
    fit <- summary(sweep, rows, G = k, modelNames = structure)
    if (is_sound(fit, structure)) cells <- c(cells, sprintf('"%s %d": %.6f', structure, k, fit$loglik))
  }
}
cat(sprintf('{"value": {%s}}\n', paste(cells, collapse = ", ")))
