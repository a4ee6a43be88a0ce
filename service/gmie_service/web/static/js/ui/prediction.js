// A prediction in words. Its classes are looked up by id, since they may have been renamed since.

export const labelOf = (project, { class_id, label }) => project.classById(class_id)?.name ?? label;

export function verdictOf(project, result) {
  if (!result) return "…";
  if (result.error) return "Error";
  return result.unknown ? "Unknown" : labelOf(project, result.top[0]);
}
