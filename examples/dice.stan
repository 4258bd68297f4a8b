// With no parameters, a run just simulates: how likely is a six in four throws?
generated quantities {
  int<lower=0, upper=4> sixes = binomial_rng(4, 1.0 / 6);
  int at_least_one = sixes > 0;
}
