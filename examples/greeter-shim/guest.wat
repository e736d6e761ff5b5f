(module
  (import "host" "greet" (func $greet (param i32)))
  (func (export "_start")
    (call $greet (i32.const 1))
    (call $greet (i32.const 2))))
