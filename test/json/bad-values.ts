const cycle = { items: [] }
cycle.items.push(cycle)

const long = () => Array.from({ length: 500 }, (_, index) => index)
const hidden = (target) => Object.defineProperty(target, 'hidden', { value: 1 })
function holed(array) {
  Reflect.deleteProperty(array, 1)
  return array
}

/** Everything that JSON would drop or alter, by name. */
export const LOSSY = Object.entries({
  undefined: undefined,
  'a property holding undefined': { a: undefined },
  NaN: Number.NaN,
  Infinity: Number.POSITIVE_INFINITY,
  '-0': -0,
  'a bigint': 1n,
  'a symbol': Symbol('s'),
  'a function': () => 1,
  'a Date': new Date(0),
  'a Map': new Map(),
  'a Buffer': Buffer.from('a'),
  'a boxed string': Object('a'),
  'a class instance': new (class Point {
    x = 1
  })(),
  'an object with inherited keys': Object.create({ a: 1 }),
  'an instance of a class named Object': Object.create(Object.setPrototypeOf(function Object() {}.prototype, null)),
  'an Array subclass': new (class List extends Array {})(),
  'an array without a prototype': Object.setPrototypeOf([1], null),
  'a symbol key': { [Symbol('s')]: 1 },
  'a hidden key': hidden({}),
  'a hole': holed([1, 2, 3]),
  'a hole in a long array': holed(long()),
  'a hole balanced by an extra key': Object.assign(holed([1, 2, 3]), { extra: 1 }),
  'an extra key on an array': Object.assign([1], { extra: 1 }),
  'an extra key on a long array': Object.assign(long(), { extra: 1 }),
  'a symbol key on a long array': Object.assign(long(), { [Symbol('s')]: 1 }),
  'a hidden key on an array': hidden([1]),
  'a hidden key on a long array': hidden(long()),
  'a cycle': cycle,
})

export function nested(depth, wrap = (inner) => [inner], core = 0) {
  let value = core
  for (let level = 0; level < depth; level++) value = wrap(value)
  return value
}
