import fc from 'fast-check'
import { Packr, Unpackr } from 'msgpackr'
import { expect, test } from 'vitest'
import { freezeDecoded, takePayload } from '../../dist/shared/json/payload.js'
import { nested } from './bad-values.ts'

const take = (value, limits = {}, freeze = false) =>
  takePayload(value, { maxPayloadBytes: 32 << 20, maxDepth: 256, ...limits }, freeze)

const awkward = fc.constantFrom('\ud800', '\udc00', '\ufeff', '\0', '"', '語', '😀', 'é', 'a'.repeat(300))
const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }), fc.string({ unit: awkward, maxLength: 3 }))
const key = fc.oneof(
  text,
  fc.constantFrom('0', '7', 'toJSON', 'length', ...Object.getOwnPropertyNames(Object.prototype)),
)
const number = fc
  .oneof(fc.integer(), fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true }))
  .map((n) => n + 0)
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, number, fc.constantFrom(null, true, false)),
    fc.array(tie('json'), { maxLength: 4 }),
    fc.array(fc.tuple(key, tie('json')), { maxLength: 4 }).map(Object.fromEntries),
  ),
}))

test('a value of exactly the limit in UTF-8 JSON passes, and one byte more does not', () => {
  fc.assert(
    fc.property(json, (value) => {
      const bytes = Buffer.byteLength(JSON.stringify(value))
      const taken = take(value, { maxPayloadBytes: bytes })
      expect([JSON.stringify(taken.value), taken.bytes]).toEqual([JSON.stringify(value), bytes])
      expect(take(value, { maxPayloadBytes: bytes - 1 })).toBe('too-large')
    }),
    { seed: 1, numRuns: 2000 },
  )
})

test('far below the limit, long text still counts in bytes', () => {
  expect(take('語'.repeat(1000)).bytes).toBe(3002)
})

test('whatever does not need text survives msgpackr exactly', () => {
  const packr = new Packr({ useRecords: true })
  const unpackr = new Unpackr({ useRecords: true })
  let packed = 0
  fc.assert(
    fc.property(json, (input) => {
      const { value, needsText } = take(input)
      if (needsText) return
      packed++
      const decoded = unpackr.unpack(packr.pack(value))
      expect(freezeDecoded(decoded, 256)).toBe(true)
      expect(JSON.stringify(decoded)).toBe(JSON.stringify(input))
    }),
    { seed: 2, numRuns: 4000 },
  )
  expect(packed).toBeGreaterThan(1000)
})

test.each([
  ['a lone surrogate', ['a\ud800']],
  ['a lone surrogate in a key', { '\udc00': 1 }],
  ['a leading byte order mark', '\ufeffa'],
  ...['__proto__', 'constructor', 'toJSON', 'hasOwnProperty'].map((name) => [`the key ${name}`, [{ [name]: 1 }]]),
  ['a large map', Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`k${index}`, 0]))],
])('%s travels as text', (_what, value) => {
  expect(take(value).needsText).toBe(true)
})

test('depth is limited exactly, however deep the value goes', () => {
  expect(take(nested(256)).value).toEqual(nested(256))
  expect([take(nested(257)), take(nested(100_000))]).toEqual(['too-deep', 'too-deep'])
})

test('a cycle is lossy even when it runs into the size limit first', () => {
  const cycle = { text: 'x'.repeat(600) }
  cycle.self = cycle
  expect(take(cycle, { maxPayloadBytes: 1000 })).toBe('lossy')
})

test('a value that is huge only once written out is refused without being written out', () => {
  let reads = 0
  const leaf = Object.defineProperty({}, 'a', { enumerable: true, get: () => ++reads })
  expect(take(nested(100, (inner) => [inner, inner], leaf))).toBe('too-large')
  expect(reads).toBeLessThan(100_000)
  expect(take(Object.assign([], { length: 2 ** 32 - 1 }))).toBe('too-large')
})

test('in a large value too, each use of an object gets its own copy and depth check', () => {
  const padding = 'x'.repeat(1 << 20)
  const twice = [[1]]
  const { value } = take([padding, twice, twice], {}, true)
  expect(value[1]).toEqual(value[2])
  expect(value[1]).not.toBe(value[2])
  expect(take([padding, twice, [twice]], { maxDepth: 3 })).toBe('too-deep')
})

test('freezing covers the whole copy and leaves the input alone', () => {
  const input = { list: [{ a: 1 }] }
  const { value } = take(input, {}, true)
  expect([value, value.list, value.list[0], input].map(Object.isFrozen)).toEqual([true, true, true, false])
})

test('a decoded value is frozen in place, within the depth limit', () => {
  const value = JSON.parse('{"list":[{"__proto__":{}}]}')
  expect([freezeDecoded(value, 3), freezeDecoded(value, 4)]).toEqual([false, true])
  expect([value, value.list, Object.values(value.list[0])[0]].map(Object.isFrozen)).toEqual([true, true, true])
})

test.each([undefined, Number.NaN, -0, 1n, new Date(0), new Map(), Buffer.from('a')])(
  'a decoded %s is refused',
  (bad) => {
    expect([bad, [bad], { bad }].map((value) => freezeDecoded(value, 256))).toEqual([false, false, false])
  },
)
