# All 14 covariance structures, from mclust's one default start. Arguments: data, the largest k.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(mclust))

fit <- Mclust(read.csv(arguments[1]), G = seq_len(as.integer(arguments[2])), verbose = FALSE)
cat(sprintf('{"value": %.6f}\n', fit$loglik))
