/**
 * Runs inside the sandbox before the program, and gives the function that takes replies. The program can tamper with
 * all that this uses, so nothing here is relied on for a limit. Text crosses as JSON, which keeps NULs and lone
 * surrogates whole.
 */
export const PRELUDE = String.raw`(function (print, send, returned, threw, unfit, setup) {
  'use strict'
  const { parse, stringify } = JSON
  const { source, namespaces, maxDepth } = parse(setup)

  function isLossless(value, depth) {
    if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0)
    if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean'
    if (value === null) return true
    if (depth === 0) return false
    const keys = Reflect.ownKeys(value)
    const prototype = Object.getPrototypeOf(value)
    if (Array.isArray(value)) {
      if (prototype !== Array.prototype || keys.length !== value.length + 1) return false
      for (const item of value) if (!isLossless(item, depth - 1)) return false
      return true
    }
    if (prototype !== Object.prototype && prototype !== null) return false
    if (keys.length !== Object.keys(value).length) return false
    for (const key of keys) if (!isLossless(value[key], depth - 1)) return false
    return true
  }
  const PLAIN = 'lossless JSON (no undefined, NaN, functions, class instances, cycles or nesting past ' + maxDepth + ' levels)'

  function readable(key, value) {
    if (value instanceof Map || value instanceof Set) return [...value]
    const isOdd = typeof value === 'bigint' || value instanceof Error || value instanceof RegExp
    return isOdd || (typeof value === 'number' && !Number.isFinite(value)) ? String(value) : value
  }
  function show(value) {
    try {
      if (typeof value !== 'object' || value instanceof Error) return String(value)
      return stringify(value, readable)
    } catch {
      return Object.prototype.toString.call(value)
    }
  }
  const log = (...values) => print(stringify(values.map(show).join(' ')))
  globalThis.console = { log, info: log, warn: log, error: log, debug: log }

  const sent = new Map()
  let first, last
  function sendWaiting() {
    for (let id; first && (id = send(first.target, first.json)); first = first.next) {
      first.json = undefined
      sent.set(id, first)
    }
  }

  let targets = 0
  let missing
  for (const { global, names, errorClass } of namespaces) {
    const Failure = errorClass ? class extends Error {} : Error
    if (errorClass) {
      Object.defineProperty(Failure, 'name', { value: errorClass.name })
      Failure.prototype.name = errorClass.name
      globalThis[errorClass.name] = Failure
    }
    const noteMissing = (_, name) => void (missing = global + '.' + String(name))
    const functions = Object.create(new Proxy(Object.create(null), { get: noteMissing }))
    for (const name of names) {
      const target = targets++
      const value = (args) => new Promise((resolve, reject) => {
        const fail = (message) => {
          const error = new Failure(message)
          if (errorClass) error[errorClass.memberNameProperty] = name
          reject(error)
        }
        if (args === undefined) return fail('tool arguments must be lossless JSON; pass an object, such as {}')
        if (!isLossless(args, maxDepth)) return fail('tool arguments must be ' + PLAIN)
        const call = { target, json: stringify(args), resolve, fail, next: undefined }
        if (first) last.next = call
        else first = call
        last = call
        if (first === call) sendWaiting()
      })
      Object.defineProperty(functions, name, { value, enumerable: true })
    }
    globalThis[global] = functions
  }

  function explain(error) {
    if (!(error instanceof Error)) return show(error)
    const line = /<input>:(\d+)/.exec(error.stack)?.[1]
    const hint = missing && /not a function/.test(error.message) ? '; ' + missing + ' does not exist' : ''
    return show(error) + hint + (line ? ' (line ' + line + ')' : '')
  }
  async function run() {
    const value = await (0, eval)(source)()
    if (value === undefined) returned()
    else if (isLossless(value, maxDepth - 1)) returned(stringify(value))
    else unfit(stringify('the program must return ' + PLAIN))
  }
  run().catch((error) => threw(stringify(explain(error))))

  return (json) => {
    for (const [id, succeeded, value] of parse(json)) {
      const call = sent.get(id)
      sent.delete(id)
      call.next = undefined
      if (succeeded) call.resolve(value)
      else call.fail(value)
    }
    sendWaiting()
  }
})`
