const INITIAL_CAPACITY = 64

/**
 * A map for ids that count upward and mostly leave soon after they come.
 *
 * A `Map` used this way keeps rehashing, and each table it drops points to the next. Once one is in the old generation,
 * every short-lived entry after it survives into that generation too, which cost a third of a call's processor time.
 */
export class IdTable<T> {
  size = 0
  private ids = new Float64Array(INITIAL_CAPACITY)
  private items = emptyList<T>(INITIAL_CAPACITY)
  /** Entries that were still there when a later id needed their place. */
  private readonly displaced = new Map<number, T>()

  get(id: number): T | undefined {
    const place = id & (this.ids.length - 1)
    const item = this.items[place]
    return item !== undefined && this.ids[place] === id ? item : this.displaced.get(id)
  }

  has(id: number): boolean {
    return this.get(id) !== undefined
  }

  /** `id` must not be in the table. */
  set(id: number, item: T): void {
    if (this.size * 2 >= this.ids.length) this.grow()
    this.size++
    this.place(id, item)
  }

  delete(id: number): void {
    const place = id & (this.ids.length - 1)
    if (this.items[place] !== undefined && this.ids[place] === id) this.items[place] = undefined
    else if (!this.displaced.delete(id)) return
    this.size--
  }

  /** A copy, in the order of the ids. */
  values(): T[] {
    return this.entries()
      .toSorted(([a], [b]) => a - b)
      .map(([, item]) => item)
  }

  private entries(): [number, T][] {
    const entries = [...this.displaced]
    for (let place = 0; entries.length < this.size; place++) {
      const item = this.items[place]
      if (item !== undefined) entries.push([this.ids[place]!, item])
    }
    return entries
  }

  private place(id: number, item: T): void {
    const place = id & (this.ids.length - 1)
    const earlier = this.items[place]
    if (earlier !== undefined) this.displaced.set(this.ids[place]!, earlier)
    this.ids[place] = id
    this.items[place] = item
  }

  private grow(): void {
    const entries = this.entries()
    this.displaced.clear()
    this.ids = new Float64Array(this.ids.length * 4)
    this.items = emptyList(this.ids.length)
    for (const [id, item] of entries) this.place(id, item)
  }
}

function emptyList<T>(length: number): (T | undefined)[] {
  return Array.from({ length }, () => undefined)
}
