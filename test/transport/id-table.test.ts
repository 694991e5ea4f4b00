import fc from 'fast-check'
import { expect, test } from 'vitest'
import { IdTable } from '../../dist/shared/collections/id-table.js'

test('an id table holds what a Map would, however long entries stay', () => {
  const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(300)), { maxLength: 600, size: 'max' })
  fc.assert(
    fc.property(steps, fc.constantFrom(0, 2 ** 32 - 50), (script, firstId) => {
      const table = new IdTable()
      const model = new Map()
      let id = firstId
      for (const [removes, number] of script) {
        if (removes && number % 3 > 0) {
          const gone = [...model.keys()][number % model.size] ?? number
          table.delete(gone)
          model.delete(gone)
          expect(table.has(gone)).toBe(false)
        } else {
          id += 1 + number
          table.set(id, `item ${id}`)
          model.set(id, `item ${id}`)
        }
      }
      expect(table.size).toBe(model.size)
      expect(table.values()).toEqual([...model.values()])
      expect([...model.keys()].map((key) => table.get(key))).toEqual([...model.values()])
    }),
    { seed: 1, numRuns: 60 },
  )
})
