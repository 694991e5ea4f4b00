import {
  type JobRecord,
  type JobSegment,
  OUTPUT_CHARS,
  parseDocument,
  SEGMENT_CHARS,
  segmentKey,
} from '../../shared/jobs/format.ts'
import type { JobStore } from '../../shared/jobs/store.ts'

export interface OutputSlice {
  text: string
  /** How many characters before `text` were asked for, but are no longer kept. */
  dropped: number
  /** Where the next read starts. */
  next: number
}

/** The output from `from` to where `record` says that it ends, or the unbroken tail of that which is still kept. */
export async function readOutput(store: JobStore, record: JobRecord, from: number): Promise<OutputSlice> {
  const end = record.outputEnd
  if (from >= end) return { text: '', dropped: 0, next: from }
  const start = Math.max(from, end - OUTPUT_CHARS)
  const first = Math.floor(start / SEGMENT_CHARS)
  const reads = Array.from({ length: Math.ceil(end / SEGMENT_CHARS) - first }, async (_, step) =>
    parseDocument<JobSegment>((await store.get(segmentKey(record, first + step)))?.json),
  )
  let text = ''
  let reached = end
  for (const segment of (await Promise.all(reads)).toReversed()) {
    // Its slot may have expired, or have been taken by later output.
    if (!segment || segment.offset >= reached || segment.offset + segment.text.length < reached) break
    const begin = Math.max(start, segment.offset)
    text = segment.text.slice(begin - segment.offset, reached - segment.offset) + text
    reached = begin
  }
  if (reached > from) text = text.replace(/^[\uDC00-\uDFFF]/, '')
  return { text, dropped: end - text.length - from, next: end }
}

export function withDropNotice({ text, dropped }: OutputSlice): string {
  return dropped > 0 ? `[${dropped} earlier characters of output were dropped]\n${text}` : text
}
