/** A recursive function written as a generator: it yields each recursive call and is resumed with the result. */
export type Descent<Result> = Generator<Descent<Result>, Result, Result>

/** Runs a descent on the heap, so that no depth of nesting overflows the stack. A throw ends the whole descent. */
export function descend<Result>(root: Descent<Result>): Result {
  const callers: Descent<Result>[] = []
  let current = root
  let step = current.next()
  for (;;) {
    if (step.done) {
      const caller = callers.pop()
      if (!caller) return step.value
      current = caller
      step = current.next(step.value)
    } else {
      callers.push(current)
      current = step.value
      step = current.next()
    }
  }
}
