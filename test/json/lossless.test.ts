import { runInNewContext } from 'node:vm'
import { describe, expect, test } from 'vitest'
import { deepFreeze, isJsonValue, snapshotJsonValue } from '../../dist/shared/json/lossless.js'
import { takePayload } from '../../dist/shared/json/payload.js'
import { LOSSY, nested } from './bad-values.ts'

const limits = { maxPayloadBytes: 1 << 20, maxDepth: 256 }

describe.each([
  ['snapshotJsonValue', snapshotJsonValue, undefined],
  [
    'takePayload',
    (input) => ((taken) => (typeof taken === 'string' ? taken : taken.value))(takePayload(input, limits, false)),
    'lossy',
  ],
])('%s', (_name, copy, refusal) => {
  test.each(LOSSY)('refuses %s, wherever it is', (_what, bad) => {
    for (const value of [bad, [1, bad], { a: { bad } }]) {
      expect(copy(value)).toBe(refusal)
      expect(isJsonValue(value)).toBe(false)
    }
  })

  test('copies an object reached twice into two unfrozen objects', () => {
    const twice = Object.freeze({ a: [1] })
    const [first, second] = copy([twice, twice])
    expect([first, second]).toEqual([twice, twice])
    expect(new Set([first.a, second.a, twice.a]).size).toBe(3)
    expect(Object.isFrozen(first)).toBe(false)
  })

  test('turns values of other realms and without a prototype into ordinary ones', () => {
    const value = [runInNewContext('({ list: Array(100).fill(1) })'), Object.assign(Object.create(null), { a: 1 })]
    expect(copy(value)).toStrictEqual([{ list: Array(100).fill(1) }, { a: 1 }])
    expect(isJsonValue(value)).toBe(true)
  })

  test('keeps __proto__, constructor, toString and toJSON as data', () => {
    const text = '{"__proto__":{"admin":true},"constructor":1,"toString":2,"toJSON":3}'
    const copied = copy(JSON.parse(text))
    expect(JSON.stringify(copied)).toBe(text)
    expect(copied.admin).toBeUndefined()
  })

  test('reads each getter once', () => {
    let reads = 0
    const counting = (target, key) => Object.defineProperty(target, key, { enumerable: true, get: () => ++reads })
    const copied = copy([counting({}, 'a'), counting(Array(100).fill(0), 0)])
    expect([copied[0].a, copied[1][0], reads]).toEqual([1, 2, 2])
  })

  test('lets the error of a getter through', () => {
    const get = () => {
      throw new Error('unreadable')
    }
    expect(() => copy([Object.defineProperty({}, 'a', { enumerable: true, get })])).toThrow('unreadable')
  })
})

test('snapshots and freezing have no depth limit', () => {
  let level = deepFreeze(snapshotJsonValue(nested(50_000)))
  let frozen = 0
  for (; Array.isArray(level) && Object.isFrozen(level); level = level[0]) frozen++
  expect(frozen).toBe(50_000)
})

test('deepFreeze reaches through cycles and objects that are already frozen', () => {
  const inner = {}
  inner.outer = Object.freeze({ inner })
  expect(deepFreeze(inner.outer)).toBe(inner.outer)
  expect(Object.isFrozen(inner)).toBe(true)
})
