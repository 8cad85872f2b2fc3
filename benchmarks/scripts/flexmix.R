# A mixture of regressions of y on the other columns, from flexmix's one default start. Arguments: data, k, family.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(flexmix))
set.seed(0)

rows <- read.csv(arguments[1], colClasses = "numeric")
fit <- flexmix(y ~ ., data = rows, k = as.integer(arguments[2]), model = FLXMRglm(family = arguments[3]))
cat(sprintf('{"value": %.6f}\n', fit@logLik))
