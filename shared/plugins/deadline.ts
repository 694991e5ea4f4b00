/** Whether `work` settled, one way or the other, within `waitMs`. */
export async function settlesWithin(waitMs: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined
  const expiry = new Promise<false>((resolve) => (timer = setTimeout(resolve, waitMs, false)))
  try {
    return await Promise.race([Promise.allSettled([work]).then(() => true), expiry])
  } finally {
    clearTimeout(timer)
  }
}

export function overdue(what: string, startMs: number): string {
  return `${what} did not finish within limits.startMs (${startMs} ms); look for a wait that never ends, or raise the limit`
}
