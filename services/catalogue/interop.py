"""What a study sets for the hospital systems that it talks to."""

from services.fhir_maps import FhirMaps
from services.kinds import Entry, StudySetting

ENTRIES: list[Entry] = [StudySetting("fhir", FhirMaps)]
