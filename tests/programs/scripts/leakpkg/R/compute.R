compute <- function(how) invisible(.C(how, PACKAGE = "leakpkg"))
