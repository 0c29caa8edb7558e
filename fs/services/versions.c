/* What is written to ctl. A build commits by itself, so that a failure to publish can be kept against it. */
#include "services/internal.h"

static bool build(ServiceRef ref, ServiceOrder *order, Notes *notes, GError **error)
{
    g_auto(Service) service = {0};
    if (!service_open(&service, ref, SERVICE_WRITE, error) ||
        !service_build(&service, order->rules_only, &order->version, error) ||
        !service_commit(&service, error))
        return false;
    notes_add(notes, "built version %" G_GINT64_FORMAT, order->version);
    return true;
}

static bool find_version(const Service *service, int64_t *version, GError **error)
{
    int64_t latest;
    if (!db_integer(service->db, &latest, error, "SELECT max(version) FROM %T", &service->versions))
        return false;
    *version = *version ? *version : latest;
    if (!latest)
        return fail(error, ERROR_DATA, "no version has been built; write build or deploy");
    return *version <= latest ||
           fail(error, ERROR_DATA,
                "there is no version %" G_GINT64_FORMAT "; the latest is %" G_GINT64_FORMAT, *version,
                latest);
}

static void record_failure(ServiceRef ref, int64_t version, const GError *failure)
{
    g_auto(Service) service = {0};
    if (error_code(failure) != ERROR_OUTCOME_UNKNOWN && service_open(&service, ref, SERVICE_WRITE, NULL) &&
        ask_succeeded(db_ask_with(service.db, PARAMETERS(failure->message), NULL,
                                  "UPDATE %T SET error = $1, state = CASE state WHEN 'published' THEN state "
                                  "ELSE 'failed' END WHERE version = %I",
                                  &service.versions, version)))
        service_commit(&service, NULL);
}

static bool publish(ServiceRef ref, ServiceOrder order, Notes *notes, GError **error)
{
    g_auto(Service) service = {0};
    g_autoptr(Notes) done = notes_new();
    if (!service_open(&service, ref, SERVICE_WRITE, error) || !find_version(&service, &order.version, error))
        return false;
    if (service_publish(&service, order.version, order.prunes, done, error) &&
        service_commit(&service, error)) {
        g_ptr_array_extend_and_steal(notes, g_steal_pointer(&done));
        return true;
    }
    service_clear(&service);
    record_failure(ref, order.version, *error);
    g_prefix_error(error, "cannot publish version %" G_GINT64_FORMAT ": ", order.version);
    return false;
}

bool service_obey(ServiceRef ref, ServiceOrder order, Notes *notes, GError **error)
{
    return (!order.builds || build(ref, &order, notes, error)) &&
           (!order.publishes || publish(ref, order, notes, error));
}
