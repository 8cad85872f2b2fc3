# One Gaussian mixture with full covariances. Arguments: data, k.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(mclust))

fit <- Mclust(read.csv(arguments[1]), G = as.integer(arguments[2]), modelNames = "VVV", verbose = FALSE)
cat(sprintf('{"value": %.6f}\n', fit$loglik))
