const UINT32_MAX = [0xff, 0xff, 0xff, 0xff]

/** Headers that declare far more than follows, and every extension that msgpackr knows. */
export const HOSTILE_PIECES = [
  ...[0xc6, 0xc9, 0xdb, 0xdd, 0xdf].flatMap((token) => [
    [token, ...UINT32_MAX],
    [token, 0x01, 0xff, 0xff, 0xff],
  ]),
  ...[0xc5, 0xc8, 0xda, 0xdc, 0xde].map((token) => [token, 0xff, 0xff]),
  ...[0x00, 0x42, 0x62, 0x65, 0x69, 0x70, 0x72, 0x73, 0x74, 0x78, 0xff].flatMap((type) => [
    [0xd4, type, 0x40],
    [0xd5, type, 0x60, 0x00],
    [0xd6, type, 0, 0, 0, 1],
    [0xd6, type, ...UINT32_MAX],
    [0xc7, 0, type],
    [0xc7, 9, type, 1, ...UINT32_MAX, ...UINT32_MAX],
  ]),
  [0xd4, 0x72, 0x40, 0x90],
  [0xd4, 0x72, 0x40, 0x91, 0xa9, ...Buffer.from('__proto__')],
  [0xd4, 0x65, 0x00, 0x93, 0xa1, 0x61, 0xa1, 0x62, 0xc0],
  [0xcf, ...UINT32_MAX, ...UINT32_MAX],
  [0xcb, 0x7f, 0xf8, 0, 0, 0, 0, 0, 0],
  [0xc1],
  [0x91],
  [0x81, 0xa1, 0x61],
].map((piece) => Buffer.from(piece))

export function mutateBytes(random, original) {
  let bytes = Buffer.from(original)
  for (let edits = random.integer(1, 3); edits > 0; edits--) {
    const at = random.integer(0, bytes.length)
    const splice = (piece, removed) => Buffer.concat([bytes.subarray(0, at), piece, bytes.subarray(at + removed)])
    bytes = random.pick([
      () => splice(Buffer.of(random.integer(0, 255)), 1),
      () => splice(Buffer.of(bytes[at] ^ (1 << random.integer(0, 7))), 1),
      () => splice(random.pick(HOSTILE_PIECES), random.integer(0, 2)),
      () => splice(bytes.subarray(random.integer(0, bytes.length)), 0),
      () => splice(Buffer.of(), random.integer(1, 40)),
    ])()
  }
  return bytes
}

const ODD_VALUES = [
  [0, 1, 2, 7, -1, 0.5, 2 ** 31, 2 ** 53 - 1, Number.NaN, 1n, true, false, null, undefined],
  ['', '{', '__proto__', 'cancel', 'refused', 'results', 'calls', 'gone', 'reset', 'open'],
  [[], [0], {}, { toString: 0 }, Buffer.of(), Buffer.of(0x90), new Date(0), new Map(), new Error('odd')],
].flat()

/** A copy of a decoded message with one part changed, which passes the decoder more often than changed bytes do. */
export function mutateValue(random, value) {
  if (value instanceof Uint8Array && random.chance(0.8)) return mutateBytes(random, value)
  if (typeof value === 'number' && random.chance(0.5)) return value + random.pick([-1, 1])
  const isContainer = typeof value === 'object' && value !== null && !(value instanceof Uint8Array)
  if (!isContainer || random.chance(0.1)) return random.pick(ODD_VALUES)
  if (Array.isArray(value) && random.chance(0.2)) return [...value, ...value]
  const copy = Array.isArray(value) ? [...value] : { ...value }
  const key = random.pick(Object.keys(copy)) ?? 0
  copy[key] = mutateValue(random, copy[key])
  return copy
}
