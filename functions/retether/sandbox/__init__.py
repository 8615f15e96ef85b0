"""A local AWS that runs the real stack: moto, corrected where it would let a wrong repair pass."""
