"""The study of Valov, Guo and Czarnecki (ICPE 2020), replayed on any table."""
