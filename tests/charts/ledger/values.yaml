# Reaches the Service and the pods, which shows that an upgrade took effect.
revision: one
# A label on the claim template, where many charts put their own version.
claimLabel: ledger-1.0.0
