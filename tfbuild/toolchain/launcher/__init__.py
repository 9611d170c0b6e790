"""The program that stands in front of every compiler. The parts' drivers tell it what to do."""
