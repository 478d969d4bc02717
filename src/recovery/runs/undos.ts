/** Which steps and children of a run are owed an undo, and which cannot have one. */
import type { Journal } from "./Journal.js"
import type { Session } from "./Session.js"
import { isCutShort, isUndo, type StepRecord, undoName } from "./steps.js"

/** A child is undone as a whole, so it need not have finished. */
export const isUndoable = ({ hasUndo, kind, state }: StepRecord): boolean =>
  hasUndo === true && (state === "Done" || kind === "Child")

/** The names of those that are still to be undone, the last first. */
export const toUndo = ({ head, journal, undos }: Session): Array<string> => {
  if (head.cancelled?.undo === false) return []
  const records = journal.records()
  const placeOf = (record: StepRecord): number =>
    record.state === "Done" ?
      record.index :
      records.filter(({ endedAt = Infinity, state }) => state === "Done" && endedAt <= (record.endedAt ?? Infinity))
        .length - 0.5
  // The code may have gained an undo since the step was saved.
  const hasGained = ({ kind, name, state }: StepRecord): boolean =>
    state === "Done" && kind === undefined && undos.has(name)
  return records
    .filter((record) => (isUndoable(record) || hasGained(record)) && !record.dismissed)
    .filter(({ name }) => journal.get(undoName(name!))?.state !== "Done")
    .map((record) => ({ name: record.name!, place: placeOf(record) }))
    .sort((a, b) => b.place - a.place)
    .map(({ name }) => name)
}

/** Those that a timeout or a race cut off, so that the run's code never had their result. */
export const toUndoOnSuccess = (session: Session): Array<string> => {
  const endings = new Map(session.trace.ended.map(({ ending, name }) => [name, ending]))
  return [...endings.values()].includes("Lost") ? toUndo(session).filter((name) => endings.get(name) === "Lost") : []
}

export const hasUndone = (journal: Journal): boolean =>
  journal.records().some(({ name, state }) => state === "Done" && isUndo(name))

/** A step that was cut short may have taken effect, but has no result to undo. This says so, for a person. */
export const cutShort = (journal: Journal): string | undefined => {
  const names = journal.records().filter(isCutShort).map(({ name }) => JSON.stringify(name))
  return names.length === 0
    ? undefined
    : `These steps were cut short and could not be undone, so check them: ${names.slice(0, 10).join(", ")}.`
}
