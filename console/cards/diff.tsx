import { diffLines } from 'diff'
import { useMemo } from 'preact/hooks'
import type { FileDiff } from '../../shared/contract/cards.ts'
import { plural } from '../ui/format.ts'
import { LongList } from '../ui/long.tsx'
import { visible } from '../ui/text.ts'
import { Frame, NumberedLine } from './frame.tsx'

const CONTEXT_LINES = 3
/** The search for a shortest diff is quadratic in the edits. Past this many, the old text is shown replaced whole. */
const MAX_EDITS = 1000

interface Row {
  kind: 'added' | 'removed' | 'same' | 'gap'
  text: string
}

const SIGNS = { added: '+', removed: '−', same: '', gap: '⋯' }

function rowsOf({ oldText, newText }: FileDiff): Row[] {
  const changes = diffLines(oldText ?? '', newText, { maxEditLength: MAX_EDITS }) ?? [
    { value: oldText ?? '', added: false, removed: true },
    { value: newText, added: true, removed: false },
  ]
  return changes.flatMap(({ value, added, removed }, index): Row[] => {
    const kind = added ? 'added' : removed ? 'removed' : 'same'
    const lines = value === '' ? [] : value.replace(/\r?\n$/, '').split(/\r?\n/)
    const rows = lines.map((text): Row => ({ kind, text }))
    const head = index === 0 ? 0 : CONTEXT_LINES
    const tail = index === changes.length - 1 ? 0 : CONTEXT_LINES
    const hidden = rows.length - head - tail
    if (kind !== 'same' || hidden < 2) return rows
    return [
      ...rows.slice(0, head),
      { kind: 'gap', text: plural(hidden, 'unchanged line') },
      ...rows.slice(head + hidden),
    ]
  })
}

export function DiffCard({ title, diffs }: { title: unknown; diffs: FileDiff[] }) {
  return (
    <Frame kind="diff" icon="edit" title={title}>
      <LongList items={diffs} unit="files">
        {(diff) => <FileChanges diff={diff} />}
      </LongList>
    </Frame>
  )
}

/** Lines carry no numbers: a tool may give an excerpt of the file, and does not say where it starts. */
function FileChanges({ diff }: { diff: FileDiff }) {
  const rows = useMemo(() => rowsOf(diff), [diff.oldText, diff.newText])
  const count = (kind: Row['kind']) => rows.filter((row) => row.kind === kind).length
  return (
    <div class="lines signed">
      <p class="card-note mono">
        <span class="grow">{visible(diff.path)}</span>
        <span class="ink-good">+{count('added')}</span>
        <span class="ink-bad">−{count('removed')}</span>
      </p>
      <LongList items={rows} unit="lines">
        {({ kind, text }) => (
          <div class={kind}>
            <NumberedLine number={SIGNS[kind]} text={text} />
          </div>
        )}
      </LongList>
    </div>
  )
}
