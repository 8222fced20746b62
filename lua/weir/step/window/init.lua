-- Windows: each method of a stream, and the module that declares it.
return {}
