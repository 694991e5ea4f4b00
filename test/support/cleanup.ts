import { afterAll, onTestFinished } from 'vitest'

type Cleanup = () => unknown

const afterFile: Cleanup[] = []

afterAll(async () => {
  const failures = []
  for (const cleanup of afterFile.splice(0).reverse()) {
    try {
      await cleanup()
    } catch (error) {
      failures.push(error)
    }
  }
  if (failures.length > 0) throw new AggregateError(failures, 'Cleaning up failed')
})

/**
 * Runs `cleanup` when the current test ends, pass or fail, or, outside a test, when the file ends; newest first.
 * Vitest cannot tell which of several `concurrent` tests is calling, so those set up in `beforeAll`.
 */
export function onCleanup(cleanup: Cleanup): void {
  try {
    onTestFinished(cleanup as () => void)
  } catch {
    afterFile.push(cleanup)
  }
}
