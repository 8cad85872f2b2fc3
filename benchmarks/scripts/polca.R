# Latent classes, without standard errors. Arguments: answers coded from 1, k, starts, tolerance per row.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(poLCA))
set.seed(0)

answers <- read.csv(arguments[1], colClasses = "integer")
items <- as.formula(sprintf("cbind(%s) ~ 1", toString(names(answers))))
fit <- poLCA(
  items, answers,
  nclass = as.integer(arguments[2]), nrep = as.integer(arguments[3]), tol = as.numeric(arguments[4]) * nrow(answers),
  calc.se = FALSE, verbose = FALSE
)
cat(sprintf('{"value": %.6f}\n', fit$llik))
