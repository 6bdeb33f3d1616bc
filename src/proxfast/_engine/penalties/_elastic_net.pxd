from proxfast._engine.penalties._penalty cimport Penalty


cdef class ElasticNet(Penalty):
    pass
