import fs from 'node:fs'
import { vi } from 'vitest'
import { onCleanup } from './cleanup.ts'

const STDERR = 2

/** Takes the records that this process logs, in place of stderr, until the test (or the file) ends. */
export function captureLog() {
  const records: any[] = []
  const write = fs.writeSync
  const spy = vi.spyOn(fs, 'writeSync').mockImplementation((descriptor, text, ...rest) => {
    if (descriptor !== STDERR) return write(descriptor, text, ...rest)
    records.push(JSON.parse(text))
    return Buffer.byteLength(text)
  })
  onCleanup(() => spy.mockRestore())
  return records
}
