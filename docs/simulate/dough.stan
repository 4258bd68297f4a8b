// Does a warm shelf change how far dough rises? The unit is one usual standard deviation.
data {
  int<lower=0> N_cool;
  int<lower=0> N_warm;
  vector[N_cool] cool;
  vector[N_warm] warm;
}
parameters {
  real rise;
  real effect;
  real<lower=0> sd_cool;
  real<lower=0> sd_warm;
}
model {
  rise ~ std_normal();
  effect ~ normal(0, 0.5);
  [sd_cool, sd_warm] ~ std_normal();
  cool ~ normal(rise, sd_cool);
  warm ~ normal(rise + effect, sd_warm);
}
