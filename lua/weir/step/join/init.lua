-- Steps with two inputs: each method of a stream, and the module that declares it.
return {}
