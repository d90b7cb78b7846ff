"""A head's loss as the stack takes it: on prepared targets, and with its gradient.

``Head.loss`` is the definition, and serves any head through autograd. The common heads also have
their gradient in closed form, which takes under half the operations.
"""
