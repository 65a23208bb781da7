/* Computes a Bessel function with the GNU Scientific Library, and then waits. */
#include <gsl/gsl_sf_bessel.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	printf("J0(5) = %.18e\n", gsl_sf_bessel_J0(5.0));
	fflush(stdout);
	return pause();
}
